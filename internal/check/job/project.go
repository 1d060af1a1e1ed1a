package job

import (
	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
)

// Project is the job's folder in a commit; base may be nil.
func (j Job) Project(head, base *source.Commit) ecosystem.Project {
	project := ecosystem.Project{
		Head: head, Base: tree(base), BaseChoosesRegistry: j.Registries, Dir: j.Settings.Workdir,
		Prefixes: j.Image.Prefixes, Versions: j.Image.Versions,
	}
	for _, f := range head.Files() {
		project.Paths = append(project.Paths, f.Path)
	}
	return project
}

// tree keeps a nil commit from becoming a non-nil interface.
func tree(commit *source.Commit) ecosystem.Tree {
	if commit == nil {
		return nil
	}
	return commit
}

package job

import (
	"context"

	"cordon/internal/check/source"
	"cordon/internal/ecosystem"
	"cordon/internal/sandbox/image"
)

// Project is the job's folder in a commit; base may be nil.
func (j Job) Project(head, base *source.Commit) ecosystem.Project {
	project := ecosystem.Project{
		Head: head, Base: tree(base), BaseChoosesRegistry: j.Registries, Dir: j.Settings.Workdir, Paths: head.Paths(),
		OwnInstall: j.Settings.Install != nil, OwnBuild: j.Settings.Build != nil,
	}
	project.BasePaths = project.Paths
	if base != nil && base != head {
		project.BasePaths = base.Paths()
	}
	if j.Image != nil {
		project.Prefixes, project.Versions, project.OwnImage = j.Image.Prefixes, j.Image.Versions, j.Image.Pulled != nil
	}
	return project
}

// project is the job's folder in the plan's commit. It can add toolchains to the plan's image.
func (p *Plan) project(base *source.Commit) ecosystem.Project {
	project := p.Project(p.Commit, base)
	if p.Toolchains == nil || p.Image.Pulled != nil {
		return project
	}
	p.Image = p.Image.Clone()
	project.Prefixes, project.Versions = p.Image.Prefixes, p.Image.Versions
	project.Provide = func(ctx context.Context, need ecosystem.Need) (ecosystem.Provided, error) {
		found, err := p.Toolchains.Find(ctx, need)
		if err != nil {
			return ecosystem.Provided{}, err
		}
		prefix, err := p.Image.Add(image.Tool(found.Installation))
		return ecosystem.Provided{Prefix: prefix, HostPrefix: found.Prefix, Version: found.Version, Source: found.Source, Shortfall: found.Shortfall}, err
	}
	return project
}

// Versions names the toolchains that the project uses, each with its version.
func (p *Plan) Versions() (all []string) {
	for _, choice := range p.Recipe.Choices {
		if choice.Value != "" && p.Image.Versions[choice.What] == choice.Value {
			all = append(all, choice.What+" "+choice.Value)
		}
	}
	return all
}

// tree keeps a nil commit from becoming a non-nil interface.
func tree(commit *source.Commit) ecosystem.Tree {
	if commit == nil {
		return nil
	}
	return commit
}

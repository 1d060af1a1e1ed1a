package python

import "cordon/internal/ecosystem"

var triggers = []ecosystem.Trigger{
	{Files: "setup.py hatch_build.py pdm_build.py", When: "when the project is installed", Added: true, Lines: `\b(?:subprocess|os\.(?:system|popen|exec\w+|spawn\w+)|urllib|urlopen|requests\.|socket\.|cmdclass|__import__)\b`},
	{
		Files: "pyproject.toml", When: "when the project is installed", Format: ecosystem.TOML,
		Keys: "build-system.backend-path tool.poetry.build tool.poetry.requires-plugins tool.pdm.scripts.p*_install tool.hatch.build.hooks.custom",
	},
	{Files: "*.pth sitecustomize.py usercustomize.py", When: "whenever Python starts", Lines: `\bimport\b`},
}

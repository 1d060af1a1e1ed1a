package api

// GetVersion is the action that asks deps.dev about one version of a package.
const GetVersion = "io.b3os/deps-dev/get-version@1"

// CallAction asks the service to call an outside service from its own host.
type CallAction struct {
	Ref   string      `json:"ref" enum:"io.b3os/deps-dev/get-version@1"`
	Input ActionInput `json:"input"`
}

// ActionInput names one version of a package.
type ActionInput struct {
	System  string `json:"system" maxLength:"64" doc:"npm, go, pypi, cargo, maven, nuget or rubygems, in either case."`
	Name    string `json:"name" minLength:"1" maxLength:"500"`
	Version string `json:"version" minLength:"1" maxLength:"500" doc:"Exact, not a range."`
}

// ActionResult is the answer to CallAction.
type ActionResult struct {
	Output ActionOutput `json:"output"`
}

// ActionOutput is what deps.dev knows of a version.
type ActionOutput struct {
	Licenses   []string `json:"licenses" nullable:"false" doc:"SPDX expressions."`
	Advisories []string `json:"advisories" nullable:"false" doc:"Identifiers."`
	Deprecated bool     `json:"deprecated"`
}

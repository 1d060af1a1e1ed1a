package forge

// Kind says which API a forge speaks.
type Kind int

// The forges that cordon knows. Forgejo speaks Gitea's API.
const (
	GitHub Kind = iota
	GitLab
	Gitea
)

// Kinds lists them all.
var Kinds = []Kind{GitHub, GitLab, Gitea}

var dialects = map[Kind]struct {
	name, title string
	// between stands between a project and a number in a request's URL.
	between string
	// The variables that name the API and the token, and what the token must be allowed.
	apiVariable, tokenVariable, needs string
}{
	GitHub: {"github", "GitHub", "/pull/", "GITHUB_API_URL", "GITHUB_TOKEN",
		"a comment needs pull-requests: write and a status statuses: write, which a fork's run never has"},
	GitLab: {"gitlab", "GitLab", "/-/merge_requests/", "CORDON_GITLAB_URL", "CORDON_GITLAB_TOKEN", "it needs the api scope and the Developer role"},
	Gitea: {"gitea", "Gitea", "/pulls/", "CORDON_GITEA_URL", "CORDON_GITEA_TOKEN",
		"it needs the scopes write:repository, write:issue and read:user, and an account that may write to the repository"},
}

func (k Kind) String() string { return dialects[k].name }

// TokenVariable names the variable that holds the forge's token.
func (k Kind) TokenVariable() string { return dialects[k].tokenVariable }

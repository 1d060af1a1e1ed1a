package verdict

import (
	"fmt"

	"cordon/internal/report"
)

// nextStep is for a failure that no control has put down to the pull request. It holds only cordon's own words.
func (j Job) nextStep() string {
	stage := j.Head.FailedStage()
	switch {
	case stage != nil && stage.Limit != "":
		return "Raise the limit that the reason names, and check again."
	case j.Head.Tests != nil && j.Head.Tests.Failed > 0:
		return "Fix the tests that are named, or leave them out with --test. To run them by hand in the sandbox, add --shell."
	case stage == nil || stage.Name == report.Test:
		return "Read the end of the tests' output. If the project is tested with another command, give it with --test."
	}
	return fmt.Sprintf("Read the end of the %s's output. If the project is installed with another command, give it with --install.", stage.Name)
}

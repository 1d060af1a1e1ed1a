package verdict

import (
	"regexp"

	"cordon/internal/report"
)

// The steps that follow from one cause each. Like all of them, they hold only cordon's own words.
const (
	nextRegistry = "Check again once the registry serves that, or set your package manager to use one that does."
	nextProgram  = "Install that on this machine, or name an image that has it with --image."
	nextNoTests  = "If the project has tests, give the command that runs them with --test."
)

func (o Outcome) then(next string) Outcome {
	o.Next = next
	return o
}

// lingers matches how runners say that the tests have ended and the process has not.
var lingers = regexp.MustCompile(`did not exit one second after the test run|something prevents .{1,40} from exiting`)

// nextStep is for a failure that no control has put down to the pull request.
func (j Job) nextStep() string {
	stage := j.Head.FailedStage()
	switch {
	case stage != nil && stage.Limit == report.LimitTime && lingers.MatchString(stage.OutputTail):
		return "The tests ended, but their runner never exited. Give a command that makes it exit, such as one with --forceExit, with --test."
	case stage != nil && stage.Limit != "":
		return "Raise the limit that the reason names, and check again."
	case j.Head.Tests != nil && j.Head.Tests.Failed > 0:
		which := "are named"
		if len(j.Head.Tests.Failures) == 0 {
			which = "the output shows as failed"
		}
		return "Fix the tests that " + which + ", or leave them out with --test. To run them by hand in the sandbox, add --shell."
	case stage == nil || stage.Name == report.Test:
		return "Read the end of the tests' output. If the project is tested with another command, give it with --test."
	case stage.Name == report.Build:
		return "Read the end of the build's output. If the project is built with another command, give it with --build."
	}
	return "Read the end of the install's output. If the project is installed with another command, give it with --install."
}

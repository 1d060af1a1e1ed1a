package check

// decoyState is what a run, or one execution of it, knows of its decoys.
type decoyState struct{}

// addDecoys counts a job's findings into the check's.
func (r *run) addDecoys(*job) {}

// finishDecoys completes the report's findings, before the verdict is concluded.
func (r *run) finishDecoys() {}

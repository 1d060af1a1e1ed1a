package engine

// Need is something that an engine needs of the host.
type Need struct {
	Name string
	// Check returns what it found, or an error that ends with the remedy.
	Check func() (string, error)
}

// Lack is an error that has a known remedy.
func Lack(cause error, remedy string) error { return lack{cause, remedy} }

type lack struct {
	cause  error
	remedy string
}

func (l lack) Error() string  { return l.cause.Error() + "; " + l.remedy }
func (l lack) Unwrap() error  { return l.cause }
func (l lack) Remedy() string { return l.remedy }

// Preflight says, at once and with the remedy, why no machine could start.
func Preflight(e Engine) error {
	for _, need := range e.Needs() {
		if _, err := need.Check(); err != nil {
			return err
		}
	}
	return nil
}

//go:build !linux

package cli

func newLocalCheck(*checkOptions) (checker, error) { return nil, errNeedsLinux }

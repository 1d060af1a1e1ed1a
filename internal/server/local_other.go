//go:build !linux

package server

import (
	"context"
	"errors"

	"cordon/internal/api/client"
)

// ErrNeedsLinux is the answer to whatever would run a sandbox on this machine.
var ErrNeedsLinux = errors.New("sandboxes run on Linux; set CORDON_URL and CORDON_API_KEY to a service there, such as one in Lima or WSL 2")

// Dial fails.
func Dial(string) (*client.Client, error) { return nil, ErrNeedsLinux }

// Start fails.
func Start(context.Context, string) (*client.Client, error) { return nil, ErrNeedsLinux }

// AnythingSaved is false.
func AnythingSaved(string) bool { return false }

// Running is false.
func Running(string) bool { return false }

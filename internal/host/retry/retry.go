// Package retry repeats what may work later. It lets a server ask for a pause, but for no more than a minute.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Backoff repeats a call, with pauses that double from First to Longest.
type Backoff struct {
	First, Longest time.Duration
	// For bounds the whole. Zero leaves that to the context.
	For time.Duration
	// Transient reports whether an error is worth another try. Nil means that every error is.
	Transient func(error) bool
	// Notify, if not nil, is told of each error that a pause follows.
	Notify func(error)
}

// Do makes at least one call. It returns the last error, or the context's cause.
func (b Backoff) Do(ctx context.Context, call func() error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: b.First, MaxInterval: b.Longest, Multiplier: 2, RandomizationFactor: 0.2}
	options := []backoff.RetryOption{backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(b.For)}
	if b.Notify != nil {
		options = append(options, backoff.WithNotify(func(err error, _ time.Duration) { b.Notify(err) }))
	}
	_, err := backoff.Retry(ctx, func() (any, error) {
		err := call()
		if err != nil && b.Transient != nil && !b.Transient(err) {
			err = backoff.Permanent(err)
		}
		return nil, err
	}, options...)
	return err
}

package agent

import (
	"errors"

	"cordon/internal/wire"
)

func (a *agent) inspect(*wire.Inspect, *wire.Stream) (wire.Reply, error) {
	return wire.Reply{}, errors.ErrUnsupported
}

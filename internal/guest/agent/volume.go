package agent

import (
	"errors"

	"cordon/internal/wire"
)

func (a *agent) volume(*wire.Volume, *wire.Stream) (wire.Reply, error) {
	return wire.Reply{}, errors.ErrUnsupported
}

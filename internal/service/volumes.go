package service

import "context"

// volumes are the service's volumes.
type volumes struct{}

func (*volumes) open(string) error { return nil }
func (*volumes) close()            {}

// storeVolumes stores what the guest has changed in its volumes.
func (*box) storeVolumes(context.Context) error { return nil }

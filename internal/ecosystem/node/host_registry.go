package node

import "context"

// HostRegistry returns the address of the registry that npm on this machine is set to.
func HostRegistry(ctx context.Context) (string, error) {
	rc, err := hostConfig(ctx, nil)
	return rc["registry"], err
}

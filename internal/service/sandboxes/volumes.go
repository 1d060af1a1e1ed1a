package sandboxes

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cordon/internal/api"
	"cordon/internal/host/store"
	"cordon/internal/service/volume"
)

const volumeFolder = "volumes"

// volumes are the service's volumes.
type volumes struct {
	*volume.Store
	// claiming keeps a volume from being deleted just as a sandbox takes it.
	claiming sync.Mutex
}

func (v *volumes) open(folder string) (err error) {
	v.Store, err = volume.Open(filepath.Join(folder, volumeFolder))
	return err
}

func (v *volumes) close() { v.Close() }

func anyVolume(state *store.Store) bool {
	all, _ := os.ReadDir(filepath.Join(state.ServiceFolder(), volumeFolder))
	return len(all) > 0
}

// CreateVolume makes an empty volume.
func (s *Sandboxes) CreateVolume(ctx context.Context, req api.CreateVolume) (api.Volume, error) {
	v, err := s.volumes.Create(req)
	if err != nil {
		return api.Volume{}, err
	}
	return s.describeVolume(ctx, v), nil
}

// OpenVolume finds a volume by its name or ID, for its content. It needs no closing.
func (s *Sandboxes) OpenVolume(ref string) (*volume.Volume, error) { return s.volumes.Get(ref) }

// GetVolume describes a volume.
func (s *Sandboxes) GetVolume(ctx context.Context, ref string) (api.Volume, error) {
	v, err := s.volumes.Get(ref)
	if err != nil {
		return api.Volume{}, err
	}
	return s.describeVolume(ctx, v), nil
}

// Volumes lists the volumes by name.
func (s *Sandboxes) Volumes(ctx context.Context) (api.List[api.Volume], error) {
	list := api.List[api.Volume]{Items: []api.Volume{}}
	for _, v := range s.volumes.List() {
		list.Items = append(list.Items, s.describeVolume(ctx, v))
	}
	return list, ctx.Err()
}

// DeleteVolume refuses a volume that a sandbox has, running or paused.
func (s *Sandboxes) DeleteVolume(ctx context.Context, ref string) (api.Volume, error) {
	s.volumes.claiming.Lock()
	defer s.volumes.claiming.Unlock()
	v, err := s.volumes.Get(ref)
	if err != nil {
		return api.Volume{}, err
	}
	info := s.describeVolume(ctx, v)
	if len(info.Sandboxes) > 0 {
		return api.Volume{}, api.Errorf(api.Conflict, "the volume %s is in use; first delete the sandbox %s", v.Name, strings.Join(info.Sandboxes, ", "))
	}
	return info, s.volumes.Delete(v)
}

// describeVolume counts the sandboxes that are starting or ending too.
func (s *Sandboxes) describeVolume(ctx context.Context, v *volume.Volume) api.Volume {
	all := map[string]api.Sandbox{}
	s.mu.Lock()
	held := slices.Collect(maps.Values(s.held))
	for id, p := range s.paused {
		all[id] = p.info
	}
	s.mu.Unlock()
	for _, b := range held {
		all[b.id] = b.describe()
	}
	maps.DeleteFunc(all, func(_ string, info api.Sandbox) bool {
		return !slices.Contains(slices.Collect(maps.Values(info.Volumes)), v.Name)
	})
	info := v.Describe(ctx)
	info.Sandboxes = append([]string{}, slices.Sorted(maps.Keys(all))...)
	return info
}

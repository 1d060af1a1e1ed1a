package rest

import (
	"context"

	"cordon/internal/api"
	"cordon/internal/service/keys"
)

func (s *Server) serveKeys() {
	handle(s, operation("GET /v1/key", "getOwnKey", "Describe the key that this request bears"),
		func(ctx context.Context, _ *struct{}) (api.Key, error) { return keys.Of(ctx).Key, nil })
	handle(s, created(operation("POST /v1/keys", "createKey", "Make a key with some of the main key's rights")),
		func(_ context.Context, in *struct{ Body api.CreateKey }) (api.NewKey, error) {
			made, err := s.Keys.Create(in.Body)
			if err == nil {
				s.Log.Info("key created", "key", made.Name, "id", made.ID, "scopes", made.Scopes)
			}
			return made, err
		})
	handle(s, operation("GET /v1/keys", "listKeys", "List the keys but the main one, oldest first"),
		func(context.Context, *struct{}) (api.List[api.Key], error) {
			list := api.List[api.Key]{Items: []api.Key{}}
			for _, k := range s.Keys.All() {
				list.Items = append(list.Items, k.Key)
			}
			return list, nil
		})
	handle(s, operation("DELETE /v1/keys/{id}", "revokeKey", "Revoke a key, and end its open requests"), s.changeKey("key revoked", s.Keys.Revoke))
	handle(s, operation("POST /v1/keys/{id}/enable", "enableKey", "Put a key that came back with a backup into use"), s.changeKey("key enabled", s.Keys.Enable))
}

type keyRef struct {
	ID string `path:"id" doc:"The key's ID or name."`
}

func (s *Server) changeKey(event string, change func(ref string) (api.Key, error)) func(context.Context, *keyRef) (api.Key, error) {
	return func(_ context.Context, in *keyRef) (api.Key, error) {
		key, err := change(in.ID)
		if err == nil {
			s.Log.Info(event, "key", key.Name, "id", key.ID)
		}
		return key, err
	}
}

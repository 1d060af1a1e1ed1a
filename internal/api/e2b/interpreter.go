package e2b

import (
	"context"
	"time"

	"cordon/internal/api"
	"cordon/internal/host/retry"
	"cordon/internal/service/sandboxes/recipe"
)

// interpreterPort is where the code interpreter SDK sends its code.
const interpreterPort = 49999

// startInterpreter reports whether the port is now open. The program starts at the first call,
// so that it has the sandbox's own variables and secrets.
func (s *Server) startInterpreter(ctx context.Context, id string) bool {
	_, err, _ := s.interpreting.Do(id, func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		if _, err := s.Sandboxes.Files.Tree(id, "").Stat(ctx, recipe.InterpreterProgram); err != nil {
			return nil, err
		} else if _, err := s.Sandboxes.Commands.Background(ctx, id, api.Exec{Args: []string{"python3", recipe.InterpreterProgram}}); err != nil {
			return nil, err
		}
		return nil, retry.Backoff{First: 20 * time.Millisecond, Longest: 100 * time.Millisecond, For: 30 * time.Second}.Do(ctx, func() error {
			conn, _, err := s.Sandboxes.Dial(ctx, id, interpreterPort)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	})
	return err == nil
}

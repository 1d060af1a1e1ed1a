package rest

import (
	"context"

	"cordon/internal/api"
)

// FileRef names a path in a sandbox.
type FileRef struct {
	Ref
	Path string `query:"path" required:"true" maxLength:"4096" doc:"Absolute, or relative to the sandbox's cwd."`
}

type fileUpload struct {
	FileRef
	Upload
}

func (s *Server) serveFiles() {
	const at = " /v1/sandboxes/{id}"
	stream(s, operation("GET"+at+"/files", "readFile", "Read a file's exact bytes"), exactBytes, nil,
		func(ctx context.Context, in *FileRef, w *streamWriter) error {
			return s.Sandboxes.Files.ReadFile(ctx, in.ID, in.Path, w)
		})
	handle(s, operation("PUT"+at+"/files", "writeFile", "Replace a file, whole or not at all"),
		func(ctx context.Context, in *fileUpload) (api.Entry, error) {
			return s.Sandboxes.Files.WriteFile(ctx, in.ID, in.Path, &in.Upload)
		})
	stream(s, operation("GET"+at+"/archive", "readArchive", "Read a file or a folder as a tar stream"), exactBytes, nil,
		func(ctx context.Context, in *FileRef, w *streamWriter) error {
			return s.Sandboxes.Files.ReadArchive(ctx, in.ID, in.Path, w)
		})
	handle(s, operation("PUT"+at+"/archive", "writeArchive", "Extract a tar stream into a folder"),
		func(ctx context.Context, in *fileUpload) (api.Entry, error) {
			return s.Sandboxes.Files.WriteArchive(ctx, in.ID, in.Path, &in.Upload)
		})
	handle(s, operation("GET"+at+"/stat", "stat", "Describe what a path leads to"),
		func(ctx context.Context, in *FileRef) (api.Entry, error) {
			return s.Sandboxes.Files.Stat(ctx, in.ID, in.Path)
		})
	handle(s, operation("GET"+at+"/dir", "listFolder", "List a folder"),
		func(ctx context.Context, in *FileRef) (api.List[api.Entry], error) {
			return s.Sandboxes.Files.Dir(ctx, in.ID, in.Path)
		})
}

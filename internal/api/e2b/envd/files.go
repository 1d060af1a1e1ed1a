package envd

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"regexp"
	"strings"
)

const (
	// maxParts bounds the files of one upload, and maxMetadata the bytes of their keys and values.
	maxParts    = 10_000
	maxMetadata = 4096
)

func download(c *call) error {
	name := c.r.URL.Query().Get("path")
	if name == "" {
		return errNoPath
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	return c.tree().Read(c.ctx, name, c)
}

type uploaded struct {
	Name     string            `json:"name"`
	Path     string            `json:"path"`
	Type     string            `json:"type"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

func upload(c *call) error {
	attributes, err := c.attributes()
	if err != nil {
		return err
	}
	body, err := c.decoded()
	if err != nil {
		return err
	}
	var files []uploaded
	write := func(name string, content io.Reader) error {
		if name == "" {
			return errNoPath
		}
		e, err := c.tree().Write(c.ctx, name, blamed{content}, attributes)
		files = append(files, uploaded{path.Base(e.Name), e.Name, "file", metadataOf(e)})
		return err
	}
	name := c.r.URL.Query().Get("path")
	switch mediaType, params, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); mediaType {
	case "multipart/form-data":
		err = eachFile(multipart.NewReader(body, params["boundary"]), name, write)
	case "application/octet-stream":
		err = write(name, body)
	default:
		err = failf(invalid, "send multipart/form-data or application/octet-stream")
	}
	if err == nil && len(files) == 0 {
		err = failf(invalid, `the form has no part named "file"`)
	}
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, files)
}

// decoded bounds a compressed body by the sandbox's disk, also the parts of it that are never stored.
func (c *call) decoded() (io.Reader, error) {
	switch strings.ToLower(c.r.Header.Get("Content-Encoding")) {
	case "", "identity":
		return c, nil
	case "gzip":
		body, err := gzip.NewReader(c)
		if err != nil {
			return nil, badBody(err)
		}
		return http.MaxBytesReader(nil, body, c.sandbox.DiskMiB<<20), nil
	}
	return nil, failf(invalid, "Content-Encoding is gzip or identity")
}

// eachFile visits a form's files. If the URL has a path, that is the only one, whatever the form says.
func eachFile(form *multipart.Reader, only string, visit func(name string, content io.Reader) error) error {
	files := 0
	for range maxParts + 1 {
		part, err := form.NextRawPart()
		if err == io.EOF { //nolint:errorlint // A form that is cut short gives a wrapped one.
			return nil
		} else if err != nil {
			return badBody(err)
		}
		field, name, err := namesOf(part)
		if err != nil {
			return badBody(err)
		} else if field != "file" {
			continue
		}
		files++
		if files > 1 && only != "" {
			return failf(invalid, "the URL names one path, but the form has several files")
		} else if err := visit(cmp.Or(only, name), part); err != nil {
			return err
		}
	}
	return failf(tooLarge, "the form has more than %d parts", maxParts)
}

// A web form escapes three characters of a name, and unlike in MIME a backslash stands for itself.
var (
	webForm     = regexp.MustCompile(`^form-data; name="([^"]*)"; filename="([^"]*)"$`)
	formEscapes = strings.NewReplacer("%22", `"`, "%0D", "\r", "%0A", "\n")
)

// namesOf keeps the folders of a file's name, which Part.FileName would drop.
func namesOf(part *multipart.Part) (field, file string, err error) {
	header := part.Header.Get("Content-Disposition")
	if names := webForm.FindStringSubmatch(header); names != nil {
		return names[1], formEscapes.Replace(names[2]), nil
	}
	_, params, err := mime.ParseMediaType(header)
	return params["name"], params["filename"], err
}

// blamed marks a failure to read the request as the client's.
type blamed struct{ io.Reader }

func (b blamed) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A reader returns io.EOF itself.
		err = badBody(err)
	}
	return n, err
}

func badBody(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return failf(diskFull, "the upload is larger than the sandbox's disk once it is decompressed")
	}
	return failf(invalid, "the upload is malformed or cut short: %v", err)
}

func (c *call) attributes() (map[string]string, error) {
	attributes, size := map[string]string{}, 0
	for header, values := range c.r.Header {
		key, ok := strings.CutPrefix(strings.ToLower(header), "x-metadata-")
		if !ok {
			continue
		}
		unprintable := strings.ContainsFunc(values[0], func(r rune) bool { return r < ' ' || r > '~' })
		size += len(key) + len(values[0])
		if key == "" || len(metadataPrefix+key) > 255 || unprintable || size > maxMetadata {
			return nil, failf(invalid, "metadata has keys of 1 to %d bytes, values in printable ASCII, and %d bytes in all", 255-len(metadataPrefix), maxMetadata)
		}
		attributes[metadataPrefix+key] = values[0]
	}
	return attributes, nil
}

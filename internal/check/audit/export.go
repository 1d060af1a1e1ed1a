package audit

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// exportTimeout allows for some hundreds of megabytes. A shorter limit would have
	// every check start the download, and none finish it.
	exportTimeout = 5 * time.Minute
	// exportSilence spares a machine that cannot reach the export from waiting that long.
	exportSilence = 10 * time.Second
	maxExport     = 4 << 30
	// maxChanges is where fetching the changed records costs more than fetching all.
	maxChanges = 2000
)

// export is OSV's export of all its records. What it is asked never depends on
// which packages are being audited, so it learns nothing of them.
type export struct {
	service
	dir string
}

// find is a finder. It keeps an index of the export, and adds what has changed since.
func (x export) find(ctx context.Context, ecosystem string, names map[string]bool) ([]*record, error) {
	// Checks that start together download it once.
	lock := flock.New(filepath.Join(x.dir, "export.lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return nil, x.unreached(ctx, err)
	}
	x.base += "/" + url.PathEscape(ecosystem)
	file := x.cacheFile(x.dir, "export")
	kept, err := readIndex(file, names)
	if age := time.Since(kept.Built).Abs(); err == nil && age < recordLife {
		if age < answerLife || x.update(ctx, &kept, names) == nil {
			return kept.records, nil
		}
	}
	if err := x.download(ctx, ecosystem, file); err != nil {
		return kept.records, err // An advisory is news even from old data.
	}
	kept, err = readIndex(file, names)
	return kept.records, err
}

// stream hands a file of the export to use.
func (x export) stream(ctx context.Context, name string, use func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(exportSilence, func() { cancel(fmt.Errorf("%v had passed", exportSilence)) })
	body, err := x.open(ctx, "/"+name, nil)
	silence.Stop()
	if err != nil {
		return err
	}
	defer body.Close()
	if err := use(io.LimitReader(body, maxExport)); err != nil {
		return fmt.Errorf("%s cannot be read in full (%w)", x.name, cmp.Or(context.Cause(ctx), err))
	}
	return nil
}

func (x export) download(ctx context.Context, ecosystem, file string) error {
	return x.stream(ctx, "all.zip", func(body io.Reader) error {
		whole, err := os.CreateTemp(x.dir, filepath.Base(file)+".new")
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(whole.Name()) }()
		_, err = io.Copy(whole, body)
		if err := errors.Join(err, whole.Close()); err != nil {
			return err
		}
		return writeIndex(ctx, whole.Name(), ecosystem, file)
	})
}

// update puts in the records that have changed since an index was built.
func (x export) update(ctx context.Context, kept *index, names map[string]bool) error {
	var changes []reference
	err := x.stream(ctx, "modified_id.csv", func(body io.Reader) error {
		// The latest change comes first.
		for lines := bufio.NewScanner(body); lines.Scan() && len(changes) <= maxChanges; {
			modified, id, _ := strings.Cut(lines.Text(), ",")
			at, err := time.Parse(time.RFC3339, modified)
			if err != nil || !at.After(kept.Latest) {
				return err
			}
			changes = append(changes, reference{id, modified})
		}
		return errors.New("the list of changes does not reach back to the index")
	})
	if err != nil {
		return err
	}
	changed := openCache[record](x.dir, x.service, "changes", recordLife)
	defer changed.save()
	err = each(changes, func(ref reference) error {
		r, ok := changed.get(ref.String())
		if ok {
			return nil
		} else if err := x.call(ctx, "/"+url.PathEscape(ref.ID)+".json", nil, &r); err != nil || r.ID != ref.ID {
			return cmp.Or(err, x.malformed())
		}
		changed.put(ref.String(), r)
		return nil
	})
	for _, ref := range changes {
		r, ok := changed.get(ref.String())
		kept.records = slices.DeleteFunc(kept.records, func(old *record) bool { return ok && old.ID == ref.ID })
		if r.names(names) {
			kept.records = append(kept.records, &r)
		}
	}
	return err
}

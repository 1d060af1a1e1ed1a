package audit

import (
	"archive/zip"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"strconv"
	"time"

	"cordon/internal/host/store"
)

// index is an ecosystem's records, in a zip file with a JSON list for each shard of
// the packages' names. So a look-up reads a thousandth of them, under a checksum.
type index struct {
	// Built is when it was downloaded, and Latest the last change to any of its records.
	Built, Latest time.Time
	// records holds those that were asked for.
	records []*record
}

const (
	indexShards = 1024
	// indexHeader is the entry with the index's fields. Its name has the format's version.
	indexHeader = "index-v1"
)

func shardOf(name string) int { return int(crc32.ChecksumIEEE([]byte(name)) % indexShards) }

// writeIndex makes an index of OSV's all.zip.
func writeIndex(ctx context.Context, export, ecosystem, file string) error {
	header := index{Built: time.Now()}
	var shards [indexShards][]json.RawMessage
	err := eachRecord(ctx, export, ecosystem, func(r *record) {
		if at, _ := time.Parse(time.RFC3339, r.Modified); at.After(header.Latest) && at.Before(header.Built) {
			header.Latest = at
		}
		text, _ := json.Marshal(r) // It was decoded from JSON.
		in := map[int]bool{}
		for _, a := range r.Affected {
			in[shardOf(a.Package.Name)] = true
		}
		for shard := range in {
			shards[shard] = append(shards[shard], text)
		}
	})
	if err != nil {
		return err
	}
	return store.ReplaceFile(file, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		add := func(name string, value any) error {
			entry, err := archive.Create(name)
			if err != nil {
				return err
			}
			return json.NewEncoder(entry).Encode(value)
		}
		err := add(indexHeader, header)
		for shard, records := range shards {
			err = cmp.Or(err, add(strconv.Itoa(shard), records))
		}
		return errors.Join(err, archive.Close())
	})
}

// readIndex finds the records that name one of the packages.
func readIndex(file string, names map[string]bool) (found index, err error) {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return found, err
	}
	defer archive.Close()
	_ = os.Chtimes(file, time.Time{}, time.Now()) // Marks it as used.
	shards := map[int]bool{}
	for name := range names {
		shards[shardOf(name)] = true
	}
	for shard := range shards {
		var records []*record
		if err := readJSON(archive, strconv.Itoa(shard), &records); err != nil {
			return index{}, err
		}
		found.records = append(found.records, slices.DeleteFunc(records, func(r *record) bool { return !r.names(names) })...)
	}
	err = readJSON(archive, indexHeader, &found)
	return found, err
}

package engine

import (
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// Sum stands for the content of the files, as part of a Build.
func Sum(files ...string) (all string, err error) {
	for _, file := range files {
		sum, err := sumOf(file)
		if err != nil {
			return "", err
		}
		all += fmt.Sprint(" ", sum)
	}
	return all, nil
}

// sums holds the checksum of each program for as long as its file stays the same.
var sums sync.Map

func sumOf(program string) (uint64, error) {
	f, err := os.Open(program)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &stat); err != nil {
		return 0, err
	}
	key := [3]any{program, stat.Ino, stat.Ctim}
	if known, ok := sums.Load(key); ok {
		return known.(uint64), nil
	}
	sum := xxhash.New()
	if _, err := io.Copy(sum, f); err != nil {
		return 0, err
	}
	sums.Store(key, sum.Sum64())
	return sum.Sum64(), nil
}

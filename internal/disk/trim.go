package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Touch tells Trim that a file is still of use.
func Touch(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

// Trim removes the files of dir that were touched longest ago, until the rest take at most size bytes.
func Trim(dir string, size int64) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && entry.Name()[0] != '.' {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if size -= file.Size(); size < 0 {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}

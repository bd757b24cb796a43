package contents

import (
	"encoding/base64"
	"encoding/binary"
	"hash/fnv"
	"path"
	"slices"
	"strings"
)

// pathSet holds paths as sorted hashes, so that a million files take 8 MB.
type pathSet []uint64

func hashOf(name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	return hash.Sum64()
}

// add leaves the set unusable until it is sorted.
func (s *pathSet) add(name string) { *s = append(*s, hashOf(name)) }

func (s pathSet) sorted() pathSet {
	slices.Sort(s)
	return slices.Compact(s)
}

func (s pathSet) has(name string) bool {
	_, found := slices.BinarySearch(s, hashOf(name))
	return found
}

func (s pathSet) MarshalText() ([]byte, error) {
	data, err := binary.Append(nil, binary.BigEndian, []uint64(s))
	return base64.StdEncoding.AppendEncode(nil, data), err
}

func (s *pathSet) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	*s = make(pathSet, len(data)/8)
	_, err = binary.Decode(data, binary.BigEndian, []uint64(*s))
	return err
}

// fromRoot cleans a name, and drops its leading slash.
func fromRoot(name string) string { return path.Clean("/" + name)[1:] }

// unmerged gives /bin/sh and /usr/bin/sh one name: packages list the first, and a merged /usr holds the second.
func unmerged(name string) string {
	rest, inUsr := strings.CutPrefix(name, "usr/")
	if top, _, _ := strings.Cut(rest, "/"); inUsr && (top == "bin" || top == "sbin" || strings.HasPrefix(top, "lib")) {
		return rest
	}
	return name
}

// own adds a file that a distribution's package lists.
func (s *pathSet) own(name string) { s.add(unmerged(fromRoot(name))) }

package contents

import (
	"errors"
	"io"

	"github.com/caulk-project/caulk/internal/scan/contents/rpmdb"
)

func parseRPM(in input) (f file, err error) {
	var all []rpmdb.Package
	err = in.seekable(func(content io.ReaderAt) error {
		return rpmdb.Read(content, in.size, func(p rpmdb.Package) error {
			for name := range p.Files {
				f.Owns.own(name)
			}
			p.Files = nil
			if all = append(all, p); len(all) > maxListed || len(f.Owns) > maxOwned {
				return errors.New("it lists too many packages or files")
			}
			return nil
		})
	})
	// A source package's name has no epoch, and those built from it may each have their own.
	epochs := map[string]int{}
	for _, p := range all {
		if name, version := p.Source(); version == p.Version {
			if _, known := epochs[p.SourceRPM]; !known || name == p.Name {
				epochs[p.SourceRPM] = p.Epoch
			}
		}
	}
	var packages installed
	for _, p := range all {
		e := entry{Name: p.Name, Version: rpmdb.WithEpoch(p.Epoch, p.Version)}
		if name, version := p.Source(); name != "" {
			epoch, known := epochs[p.SourceRPM]
			if !known {
				epoch = p.Epoch
			}
			e.Source, e.SourceVersion = name, rpmdb.WithEpoch(epoch, version)
		}
		if p.Name != "gpg-pubkey" { // a key that was imported
			packages.add(e)
		}
	}
	f.Packages = packages.list
	return f, err
}

func refuseJournal(input) (file, error) {
	return file{}, errors.New("it holds changes that rpm has not written to its database; run `rpm --rebuilddb` in the image's build")
}

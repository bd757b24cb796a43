package store

import (
	"context"
	"encoding/json"

	"github.com/klauspost/compress/s2"

	"github.com/caulk-project/caulk/internal/finding"
)

// Inventory is what a subject holds. With it, new advisories need no layer and no clone.
type Inventory struct {
	Ref
	// Ecosystems are those of its packages. Stamp stands for their advisories and the settings that it was last matched with.
	Ecosystems, Stamp string
	// Matched stands for the findings that this gave.
	Matched string
	Contents
}

// Contents are the part of an inventory that only a scan changes.
type Contents struct {
	Packages []finding.Package `json:"packages"`
	// Image and Digests name an image for VEX statements.
	Image   string   `json:"image,omitempty"`
	Digests []string `json:"digests,omitempty"`
	// Expires is the first day on which an ignore entry runs out.
	Expires string `json:"expires,omitempty"`
}

// SaveInventory replaces a subject's.
func (s *Store) SaveInventory(ctx context.Context, i Inventory) error {
	return s.exec(ctx, `INSERT INTO inventories (kind, name, ecosystems, stamp, matched, packages) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (kind, name) DO UPDATE SET ecosystems = excluded.ecosystems, stamp = excluded.stamp, matched = excluded.matched, packages = excluded.packages`,
		string(i.Kind), i.Name, i.Ecosystems, i.Stamp, i.Matched, s2.Encode(nil, []byte(toJSON(i.Contents))))
}

// Restamp records a new match of an inventory, unless a scan has replaced it since it was read.
func (s *Store) Restamp(ctx context.Context, read Inventory, stamp, matched string) (bool, error) {
	return s.affects(ctx, `UPDATE inventories SET stamp = $1, matched = $2 WHERE kind = $3 AND name = $4 AND stamp = $5 AND matched = $6`,
		stamp, matched, string(read.Kind), read.Name, read.Stamp, read.Matched)
}

// Mixes returns the distinct Ecosystems of the inventories.
func (s *Store) Mixes(ctx context.Context) ([]string, error) {
	return list(ctx, s, itself[string], `SELECT DISTINCT ecosystems FROM inventories`)
}

// Outdated names the inventories of a mix that have another stamp.
func (s *Store) Outdated(ctx context.Context, ecosystems, stamp string) ([]Ref, error) {
	return list(ctx, s, func(r *Ref) []any { return []any{&r.Kind, &r.Name} }, `SELECT kind, name FROM inventories WHERE ecosystems = $1 AND (stamp < $2 OR stamp > $2)`, ecosystems, stamp)
}

// Inventory reads a subject's.
func (s *Store) Inventory(ctx context.Context, r Ref) (Inventory, error) {
	var packed []byte
	i, err := one(ctx, s, func(i *Inventory) []any { return []any{&i.Kind, &i.Name, &i.Ecosystems, &i.Stamp, &i.Matched, &packed} },
		`SELECT kind, name, ecosystems, stamp, matched, packages FROM inventories WHERE kind = $1 AND name = $2`, string(r.Kind), r.Name)
	if err == nil {
		packed, err = s2.Decode(nil, packed)
	}
	if err == nil {
		err = json.Unmarshal(packed, &i.Contents)
	}
	return i, err
}

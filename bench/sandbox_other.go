//go:build !linux

package main

import "errors"

func (b *bench) sandbox() error  { return errors.New("sandboxes need Linux") }
func (b *bench) machines() error { return b.sandbox() }
func (b *bench) leaks() error    { return b.sandbox() }

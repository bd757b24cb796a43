//go:build !linux

package main

import "errors"

func (b *bench) sandbox() error { return errors.New("sandboxes need Linux") }

//go:build !darwin

package docker

func clone(string, string) (cloned bool, _ error) { return false, nil }

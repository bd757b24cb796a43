// Command greeter greets in the language that an Accept-Language header prefers.
// Its dependencies and its Go are out of date on purpose, for caulk to fix.
package main

import (
	_ "embed"
	"fmt"
	"os"

	"golang.org/x/text/language"
	"gopkg.in/yaml.v2"
)

//go:embed greetings.yaml
var catalogue []byte

func greet(acceptLanguage string) (string, error) {
	var greetings map[string]string
	if err := yaml.Unmarshal(catalogue, &greetings); err != nil {
		return "", err
	}
	preferred, _, err := language.ParseAcceptLanguage(acceptLanguage)
	if err != nil {
		return "", err
	}
	for _, tag := range preferred {
		if base, _ := tag.Base(); greetings[base.String()] != "" {
			return greetings[base.String()], nil
		}
	}
	return greetings["en"], nil
}

func main() {
	greeting, err := greet(os.Getenv("HTTP_ACCEPT_LANGUAGE"))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(greeting)
}

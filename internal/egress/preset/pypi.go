package preset

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"golang.org/x/net/html"
)

const maxIndexPageBytes = 8 << 20

func loadPyPI(ctx context.Context, a *Access) error {
	// Only pip's help gives the index in effect, its built-in default included.
	help, err := ask(ctx, []string{"COLUMNS=4000"}, "python3", "-m", "pip", "download", "--help")
	if err != nil {
		return err
	}
	match := regexp.MustCompile(`(?s)--index-url <url>.*?\(default\s+(\S+?)\)`).FindStringSubmatch(help)
	if match == nil {
		return errors.New("pip did not say which index it uses; name the hosts with --allow")
	}
	index, err := a.allowConfigured(match[1], "pypi")
	if err != nil {
		return err
	}
	a.Env = append(slices.Clip(a.Env), "PIP_INDEX_URL="+index.String())
	links, err := linksOf(ctx, index.JoinPath("pip", "/"))
	if err != nil {
		return fmt.Errorf("asking %s where it keeps its files: %w", index.Host, err)
	}
	for _, link := range links {
		if err := a.allow(link, "pypi", false); err != nil {
			return err
		}
	}
	return nil
}

// linksOf returns where a project's page is served from and links to. Every
// index has pip, and keeps all projects' files on the same hosts.
func linksOf(ctx context.Context, page *url.URL) ([]*url.URL, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, page.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "text/html")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	links := []*url.URL{response.Request.URL}
	tokens := html.NewTokenizer(io.LimitReader(response.Body, maxIndexPageBytes))
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		for _, attribute := range token.Attr {
			if token.Data != "a" || attribute.Key != "href" {
				continue
			}
			if link, err := links[0].Parse(attribute.Val); err == nil && link.Host != "" {
				links = append(links, link)
			}
		}
	}
	return links, nil
}

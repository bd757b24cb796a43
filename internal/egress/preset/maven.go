package preset

import (
	"context"
	"fmt"
	"html"
	"net/url"
	"path"
	"strings"

	"github.com/caulk-project/caulk/internal/egress"
	"github.com/caulk-project/caulk/internal/javatool"
)

const mavenSettings = `<settings>
  <mirrors>%s</mirrors>
  <profiles><profile><id>caulk</id><repositories>%s</repositories><pluginRepositories>%s</pluginRepositories></profile></profiles>
  <activeProfiles><activeProfile>caulk</activeProfile></activeProfiles>
</settings>
`

// loadMaven relays the operator's repositories, so that Java needs neither a login
// nor a certificate authority. The last one also stands in for any that a POM names.
func loadMaven(_ context.Context, a *Access) error {
	configured, err := javatool.Repositories()
	if err != nil {
		return err
	}
	var mirrors, repositories, forPlugins strings.Builder
	for i, repository := range configured {
		name := mavenName(i)
		u, err := a.addRegistry("maven", name, repository.URL+"/", repository.Credential)
		if err != nil {
			return err
		}
		relay := egress.Relay{Name: name, URL: u, Immutable: IsMavenRelease}
		for _, registry := range a.Policy.Registries {
			if registry.URL == u {
				relay.Credential = registry.Credential
			}
		}
		address, mirrorOf := html.EscapeString(a.addRelay(relay)), name
		if i == len(configured)-1 {
			mirrorOf = "*"
		}
		fmt.Fprintf(&mirrors, "<mirror><id>%s</id><mirrorOf>%s</mirrorOf><url>%s</url></mirror>", name, mirrorOf, address)
		fmt.Fprintf(&repositories, "<repository><id>%s</id><url>%s</url></repository>", name, address)
		fmt.Fprintf(&forPlugins, "<pluginRepository><id>%s</id><url>%s</url></pluginRepository>", name, address)
	}
	a.addHomeFile(".m2/settings.xml", fmt.Appendf(nil, mavenSettings, &mirrors, &repositories, &forPlugins))
	return nil
}

func mavenName(i int) string { return fmt.Sprintf("maven-%d", i+1) }

// IsMavenRelease reports whether a file of a repository never changes.
func IsMavenRelease(name string) bool {
	return !strings.Contains(name, "-SNAPSHOT/") && !strings.HasPrefix(path.Base(name), "maven-metadata")
}

// MavenRepositories returns the repositories in the order in which Maven asks them.
func (a Access) MavenRepositories() []*url.URL {
	var repositories []*url.URL
	for a.Registries[mavenName(len(repositories))] != nil {
		repositories = append(repositories, a.Registries[mavenName(len(repositories))])
	}
	return repositories
}

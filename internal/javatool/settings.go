package javatool

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/secret"
	"github.com/caulk-project/caulk/internal/text"
)

const centralID = "central"

// Repository is a place that the operator's Maven downloads from.
type Repository struct {
	// URL may hold a login.
	URL        string
	Credential secret.Authorization
}

type settings struct {
	Mirrors []struct {
		ID  string `xml:"id"`
		URL string `xml:"url"`
		Of  string `xml:"mirrorOf"`
		// Blocked marks Maven's own ban on plain HTTP.
		Blocked bool `xml:"blocked"`
	} `xml:"mirrors>mirror"`
	Servers []struct {
		ID       string `xml:"id"`
		Username string `xml:"username"`
		Password string `xml:"password"`
		Headers  []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"configuration>httpHeaders>property"`
	} `xml:"servers>server"`
	Profiles []struct {
		ID           string     `xml:"id"`
		ByDefault    bool       `xml:"activation>activeByDefault"`
		Repositories []location `xml:"repositories>repository"`
		ForPlugins   []location `xml:"pluginRepositories>pluginRepository"`
	} `xml:"profiles>profile"`
	Active []string `xml:"activeProfiles>activeProfile"`
}

type location struct {
	ID  string `xml:"id"`
	URL string `xml:"url"`
}

// Repositories returns, in the order in which Maven asks them, the repositories of
// the operator's active profiles and the central one, each behind its mirror.
func Repositories() ([]Repository, error) {
	s, err := readSettings()
	if err != nil {
		return nil, err
	}
	var wanted []location
	for _, profile := range s.Profiles {
		if profile.ByDefault || slices.Contains(s.Active, profile.ID) {
			wanted = slices.Concat(wanted, profile.Repositories, profile.ForPlugins)
		}
	}
	if !slices.ContainsFunc(wanted, func(l location) bool { return l.ID == centralID }) {
		wanted = append(wanted, location{ID: centralID})
	}
	var repositories []Repository
	for _, l := range wanted {
		if l = s.mirrored(l); l.URL == "" && l.ID == centralID {
			if l.URL, err = builtInRepository(); err != nil {
				return nil, err
			}
		}
		l.URL = strings.TrimSuffix(expand(l.URL), "/")
		if strings.HasPrefix(l.URL, "http") && !slices.ContainsFunc(repositories, func(r Repository) bool { return r.URL == l.URL }) {
			repositories = append(repositories, Repository{l.URL, s.credentialOf(l.ID)})
		}
	}
	if len(repositories) == 0 {
		return nil, fault.Input("Maven's settings.xml leaves no repository with an http or https URL; add a mirror that has one")
	}
	return repositories, nil
}

// readSettings puts the user's entries before the installation's.
func readSettings() (s settings, _ error) {
	var names []string
	if home, err := os.UserHomeDir(); err == nil {
		names = append(names, filepath.Join(home, ".m2", "settings.xml"))
	}
	if home, err := MavenHome(); err == nil {
		names = append(names, filepath.Join(home, "conf", "settings.xml"))
	}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return s, err
		}
		decoder := xml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(text.Decode(data), []byte("?"))))
		decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
		if decoder.Decode(&s) != nil { // the error could quote a password
			line, _ := decoder.InputPos()
			return s, fault.Input("%s is not valid at line %d; mend it", name, line)
		}
	}
	return s, nil
}

func expand(value string) string {
	return regexp.MustCompile(`\$\{env\.[^}]+\}`).ReplaceAllStringFunc(strings.TrimSpace(value), func(reference string) string {
		return os.Getenv(reference[len("${env.") : len(reference)-1])
	})
}

func (s settings) mirrored(l location) location {
	for _, exact := range []bool{true, false} {
		for _, mirror := range s.Mirrors {
			patterns := strings.Split(strings.Join(strings.Fields(mirror.Of), ""), ",")
			has := func(pattern string) bool { return slices.Contains(patterns, pattern) }
			covers := has(l.ID) || has("*") || has("external:*") || has("external:http:*") && strings.HasPrefix(l.URL, "http:")
			if !mirror.Blocked && covers && !has("!"+l.ID) && (!exact || mirror.Of == l.ID) {
				return location{mirror.ID, mirror.URL}
			}
		}
	}
	return l
}

func (s settings) credentialOf(id string) secret.Authorization {
	for _, server := range s.Servers {
		if server.ID != id {
			continue
		}
		for _, header := range server.Headers {
			switch strings.ToLower(header.Name) {
			case "authorization":
				return secret.NewAuthorization(expand(header.Value))
			case "private-token":
				return secret.NewAuthorization("Bearer " + expand(header.Value))
			}
		}
		if user := expand(server.Username); user != "" {
			return secret.NewLogin(user, expand(server.Password)).Authorization()
		}
	}
	return secret.Authorization{}
}

// builtInRepository reads the central repository's address from Maven's super POM.
func builtInRepository() (string, error) {
	home, err := MavenHome()
	if err != nil {
		return "", fault.Input("%v", err)
	}
	jars, _ := filepath.Glob(filepath.Join(home, "lib", "maven-model-builder*.jar"))
	for _, name := range jars {
		jar, err := zip.OpenReader(name)
		if err != nil {
			continue
		}
		data, _ := fs.ReadFile(jar, "org/apache/maven/model/pom-4.0.0.xml")
		_ = jar.Close()
		var pom struct {
			URL string `xml:"repositories>repository>url"`
		}
		if xml.Unmarshal(data, &pom) == nil && pom.URL != "" {
			return pom.URL, nil
		}
	}
	return "", fault.Input("the Maven in %s names no central repository; add a mirror of `central` to ~/.m2/settings.xml", home)
}

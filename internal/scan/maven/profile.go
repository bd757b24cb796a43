package maven

import (
	"cmp"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/caulk-project/caulk/internal/scan/manifest"
)

// options is what .mvn/maven.config adds to every command.
type options struct {
	file       string
	properties map[string]string
	profiles   []string
}

func (r *resolver) readOptions(dir string) options {
	o := options{properties: map[string]string{}}
	name := path.Join(dir, ".mvn", "maven.config")
	data, err := manifest.ReadFile(r.files, name)
	if err != nil && dir != "." {
		return r.readOptions(path.Dir(dir))
	} else if err != nil {
		return o
	}
	o.file = name
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(strings.NewReplacer("-D ", "-D", "-P ", "-P", `"`, "").Replace(line)) {
			if definition, ok := strings.CutPrefix(word, "-D"); ok {
				name, value, _ := strings.Cut(definition, "=")
				o.properties[name] = cmp.Or(value, "true")
			} else if names, ok := strings.CutPrefix(word, "-P"); ok {
				o.profiles = append(o.profiles, strings.Split(names, ",")...)
			}
		}
	}
	return o
}

// sections returns a POM and its active profiles, the one that counts most last.
func (r *resolver) sections(pom *Element) []*Element {
	var active, byDefault []*Element
	for _, profile := range pom.All("profiles") {
		id, activation := profile.Text("id"), profile.Child("activation")
		switch {
		case pom.IsLocal() && (slices.Contains(r.options.profiles, "!"+id) || slices.Contains(r.options.profiles, "-"+id)):
		case pom.IsLocal() && slices.Contains(r.options.profiles, id) || r.activates(activation):
			active = append(active, profile)
		case activation.Text("activeByDefault") == "true":
			byDefault = append(byDefault, profile)
		}
	}
	if active == nil {
		active = byDefault
	}
	return append([]*Element{pom}, active...)
}

// activates judges conditions as the sandbox would: on Linux, with the host's Java.
func (r *resolver) activates(activation *Element) bool {
	tested := false
	for _, condition := range activation.All() {
		holds := false
		switch condition.Name {
		case "jdk":
			holds = r.isJava(condition.Text())
		case "os":
			holds = matches(condition.Text("name"), "linux") && matches(condition.Text("family"), "unix", "linux") &&
				matches(condition.Text("arch"), strings.Replace(runtime.GOARCH, "arm64", "aarch64", 1))
		case "property":
			name, absent := strings.CutPrefix(condition.Text("name"), "!")
			if value := r.property(name); condition.Text("value") != "" {
				holds = matches(condition.Text("value"), value)
			} else {
				holds = absent == (value == "")
			}
		case "file":
			holds = condition.IsLocal() && r.has(condition.File, cmp.Or(condition.Text("exists"), condition.Text("missing"))) == (condition.Text("exists") != "")
		default:
			continue
		}
		if tested = true; !holds {
			return false
		}
	}
	return tested
}

func matches(wanted string, actual ...string) bool {
	wanted, negated := strings.CutPrefix(wanted, "!")
	return wanted == "" || negated != slices.ContainsFunc(actual, func(s string) bool { return strings.EqualFold(s, wanted) })
}

func (r *resolver) isJava(wanted string) bool {
	if IsRange(wanted) {
		if !strings.ContainsAny(wanted, "])") {
			wanted += ")"
		}
		return inRange(wanted, r.java)
	}
	wanted, negated := strings.CutPrefix(wanted, "!")
	return negated != strings.HasPrefix(r.java, wanted)
}

// property returns what Maven would be told from outside the POMs. The host's environment is not among it.
func (r *resolver) property(name string) string {
	if name == "java.version" {
		return r.java
	}
	return r.options.properties[name]
}

func (r *resolver) has(pom, name string) bool {
	name = path.Join(path.Dir(pom), strings.NewReplacer("${basedir}", ".", "${project.basedir}", ".").Replace(name))
	i, _ := slices.BinarySearch(r.paths, name+"/")
	return r.files.File(name) != nil || i < len(r.paths) && strings.HasPrefix(r.paths[i], name+"/")
}

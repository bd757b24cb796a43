package javatool

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caulk-project/caulk/internal/scan/maven/maventest"
)

func TestRepositoriesFollowTheSettings(t *testing.T) {
	t.Setenv("PASSWORD", "hunter2pass")
	maventest.UseSettings(t, `
		<mirrors>
			<mirror><id>all</id><mirrorOf>*, !own</mirrorOf><url>https://all.test/</url></mirror>
			<mirror><id>near</id><mirrorOf>central</mirrorOf><url>https://near.test</url></mirror>
		</mirrors>
		<servers>
			<server><id>near</id><username>u</username><password>${env.PASSWORD}</password></server>
			<server><id>own</id><configuration><httpHeaders><property><name>Authorization</name><value>token t</value></property></httpHeaders></configuration></server>
		</servers>
		<profiles>
			<profile><id>on</id><repositories>
				<repository><id>own</id><url>https://own.test</url></repository><repository><id>other</id><url>https://other.test</url></repository>
			</repositories></profile>
			<profile><id>off</id><repositories><repository><id>own</id><url>https://off.test</url></repository></repositories></profile>
		</profiles>
		<activeProfiles><activeProfile>on</activeProfile></activeProfiles>`)
	repositories, err := Repositories()
	var got []string
	for _, r := range repositories {
		if got = append(got, r.URL); r.Credential.IsSet() {
			got = append(got, r.Credential.Header())
		}
	}
	if want := "[https://own.test token t https://all.test https://near.test Basic dTpodW50ZXIycGFzcw==]"; fmt.Sprint(got) != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestMavenTellsItsCentralRepository(t *testing.T) {
	if _, err := MavenHome(); err != nil {
		t.Skip(err)
	}
	maventest.UseSettings(t)
	if got, err := Repositories(); err != nil || len(got) != 1 || !strings.HasPrefix(got[0].URL, "https://") {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBrokenSettingsAreNotQuoted(t *testing.T) {
	maventest.UseSettings(t, "\n<password>a&hunter2pass</password>")
	if _, err := Repositories(); err == nil || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter2pass") {
		t.Error(err)
	}
}

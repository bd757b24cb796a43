package dockerfile

import (
	"os/exec"
	"strings"
	"testing"
)

func lastCommands(t *testing.T, content string) []*Command {
	t.Helper()
	stage, _ := parse(t, content).Stage("")
	commands, err := stage.Instructions[len(stage.Instructions)-1].Commands()
	if err != nil {
		t.Fatal(err)
	}
	return commands
}

// shown returns the arguments of each call of show, as the function below prints them.
func shown(commands []*Command) string {
	var out string
	for _, c := range commands {
		if c.Name() == "show" {
			out += "<" + strings.Join(c.Words(), "><") + ">\n"
		}
	}
	return strings.ReplaceAll(out, Unknown, "?")
}

func TestCommandsAreThoseThatBashRuns(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("needs bash")
	}
	for _, script := range []string{
		`a=1; b="$a 2"; show $b "$b" '$b' x${b}y \$a "\$a\n" "" $E`,
		`show ${V#v} ${V%.*} ${V//./_} ${V:1} ${E:-d} ${V:+p} ${V^^}; n=V; show ${!n}`,
		`case "$P" in linux/amd64|x) a=x ;; */arm*) a=y ;; *) exit 1 ;; esac && show $a`,
		`if [ "$V" = v1 ]; then show 1; elif test -n "$V"; then show 2; else show 3; fi`,
		`[ -z "$V" ] && show 1 || show 2; [[ $P == */arm64 && -n $V ]] && show 3; ! true || show 4`,
		`for x in a $P; do show "$x"; done; (x=c; exit 0; show no); show $x; exit 0; show no`,
		`get() { local to=$2; show "$1" $to "$@"; return; show no; }; get a b; show c`,
		`show $(echo $P | cut -d/ -f2) $(echo $P | sed -e 's/arm64/a/' -e 's|/|-|g' | tr a-z A-Z) $(echo a-b | awk -F- '{ print $NF }')`,
		"S_a=5; k=a; eval \"s=\\$S_$k\"; show $s `basename $P` \"$(printf '%s  %s\\n' a b)\"",
		`bash -ec "show $V && show 'a b'"`,
	} {
		cmd := exec.Command(bash, "-c", `show() { printf '<%s>' "$@"; echo; }; export -f show; `+script)
		cmd.Env = append(cmd.Environ(), "V=v1.2.3", "E=", "P=linux/arm64")
		want, err := cmd.Output()
		if got := shown(lastCommands(t, "FROM a\nARG V=v1.2.3 E TARGETPLATFORM\nENV P=$TARGETPLATFORM\nRUN "+script)); got != string(want) || err != nil {
			t.Errorf("%s:\ngot  %q\nwant %q, %v", script, got, want, err)
		}
	}
}

func TestFormsOfRun(t *testing.T) {
	for run, want := range map[string]string{
		"RUN show $(uname -m) $(dpkg --print-architecture) $(date) $HOME":   "<aarch64><arm64><?><?>\n",
		"RUN a=1; if grep x y; then a=2; show $a; fi; sudo -E show $a":      "<2>\n<?>\n",
		`RUN ["show", "$V", "a\"b"]`:                                        "<$V><a\"b>\n",
		`RUN ["/bin/sh", "-c", "show \"$V\""]`:                              "<1>\n",
		"RUN --network=none <<EOF\r\nshow a \\\r\n $V\r\nshow b\r\nEOF\r\n": "<a><1>\n<b>\n",
		"RUN <<-'EOF' bash -e\n\tshow $V\n\tEOF\n":                          "<1>\n",
		"RUN cat <<A >a && show b\nshow no\nA\n":                            "<b>\n",
		"RUN show a \\\n# show no\n\n  b # no":                              "<a><b>\n",
	} {
		if got := shown(lastCommands(t, "FROM a\nENV V=1\n"+run)); got != want {
			t.Errorf("%q: got %q, want %q", run, got, want)
		}
	}
}

func TestACommandKnowsItsPlaceAndItsFiles(t *testing.T) {
	const content = "FROM a\nWORKDIR /w\nRUN cd x && echo \"$((1))\" hi | A=1 tee -qo- --to=b c >d || true"
	commands := lastCommands(t, content)
	tee := commands[2]
	options, operands := tee.Options("-o")
	output, _ := Find(options, "-o")
	if tee.Input != commands[1] || tee.Output != "/w/x/d" || !tee.Certain || commands[3].Certain || output.String() != "-" || len(options) != 3 || len(operands) != 1 {
		t.Errorf("got %+v, %v", tee, options)
	}
	if got := content[tee.Place.Start:tee.Place.End]; got != "A=1 tee -qo- --to=b c >d" {
		t.Errorf("its place holds %q", got)
	}
}

func TestScriptsThatCannotBeReadAreRefused(t *testing.T) {
	for script, want := range map[string]string{
		"if true; then":                           "line 2: its shell script cannot be read",
		"a=aa" + strings.Repeat("; a=$a$a", 60):   "expands to more than",
		"f() { f; f; f; }; f":                     "expands to more than",
		`a='eval "$a"; eval "$a"'; eval "$a"`:     "expands to more than",
		strings.Repeat("( \\\n", 100_000) + "ls ": "cannot be read",
	} {
		if _, err := parse(t, "FROM a\nRUN "+script).Stages[0].Instructions[1].Commands(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: %v", script, err)
		}
	}
}

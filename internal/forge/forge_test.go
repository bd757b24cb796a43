package forge

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestAllThatCanBeWritten(t *testing.T) {
	var writes []string
	for method := range reflect.TypeFor[Forge]().Methods() {
		if _, reads := reflect.TypeFor[Reader]().MethodByName(method.Name); !reads {
			writes = append(writes, method.Name)
		}
		if regexp.MustCompile(`(?i)merge|approve|accept`).MatchString(method.Name) {
			t.Errorf("a forge can %s", method.Name)
		}
	}
	if want := []string{"AskReview", "Close", "Comment", "Edit", "GitLogin", "Label", "Open", "Rerun", "Unlabel"}; !slices.Equal(writes, want) {
		t.Errorf("a forge can %v; make sure that none merges or approves, and list it here", writes)
	}
}

// The SDKs can merge and approve, so each call that comes near is listed.
func TestNoClientMergesOrApproves(t *testing.T) {
	near := regexp.MustCompile(`Merge|Approv|Accept|Review`)
	harmless := []string{
		"CreateMergeRequest", "CreateMergeRequestNote", "CreateReviewRequests", "GetMergeRequest", "GetMergedAt", "ListMergeRequestNotes",
		"ListMergeRequestsByCommit", "ListProjectMergeRequests", "RequestReviewers", "SplitReviewers", "UpdateMergeRequest",
	}
	files, _ := filepath.Glob("git*/*.go")
	var called []string
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && !strings.HasSuffix(name, "_test.go") {
				if method, ok := call.Fun.(*ast.SelectorExpr); ok && near.MatchString(method.Sel.Name) {
					called = append(called, method.Sel.Name)
				}
			}
		}
	}
	if slices.Sort(called); !slices.Equal(slices.Compact(called), harmless) {
		t.Errorf("the clients call %v, want %v", called, harmless)
	}
}

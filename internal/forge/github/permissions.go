package github

import sdk "github.com/google/go-github/v93/github"

// purpose decides a token's rights. Merging needs the right to write contents,
// so the token that the API is called with never has that.
type purpose int

const (
	forListing purpose = iota
	forAPI
	forGit
)

// permissions asks for nothing that is not granted, since GitHub would then give no token at all.
func (p purpose) permissions(granted *sdk.InstallationPermissions, readOnly bool) *sdk.InstallationPermissions {
	read := func(level string) *string {
		if level == "" {
			return nil
		}
		return new("read")
	}
	write := func(level string) *string {
		if readOnly || level != "write" {
			return read(level)
		}
		return &level
	}
	asked := &sdk.InstallationPermissions{Metadata: new("read")}
	switch p {
	case forListing:
	case forAPI:
		asked.Contents, asked.Checks, asked.Statuses = read(granted.GetContents()), read(granted.GetChecks()), read(granted.GetStatuses())
		asked.PullRequests, asked.Actions = write(granted.GetPullRequests()), write(granted.GetActions())
		if !readOnly {
			asked.Members = read(granted.GetMembers()) // to ask a team for a review
		}
	case forGit:
		asked.Contents = write(granted.GetContents())
		if !readOnly && granted.GetWorkflows() == "write" { // to bring a branch up to a base whose workflows changed
			asked.Workflows = granted.Workflows
		}
	}
	return asked
}

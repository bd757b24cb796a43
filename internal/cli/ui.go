package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caulk-project/caulk/internal/config"
	"github.com/caulk-project/caulk/internal/fault"
	"github.com/caulk-project/caulk/internal/fleet"
	"github.com/caulk-project/caulk/internal/mcp"
	"github.com/caulk-project/caulk/internal/report"
	"github.com/caulk-project/caulk/internal/view"
	"github.com/caulk-project/caulk/internal/web"
)

const usualUIAddress = "127.0.0.1:8421"

// source takes a nil fleet.
func (a *app) source(f *fleet.Fleet) *view.Source {
	return &view.Source{Store: a.runs(), Fleet: f, Work: a.dirs.FleetWork(), Cache: a.dirs.Viewed()}
}

func (a *app) withSource(ctx context.Context, ofFleet bool, work func(*view.Source) error) error {
	if ofFleet {
		return a.withFleet(ctx, func(f *fleet.Fleet) error { return work(a.source(f)) })
	}
	source := a.source(nil)
	defer source.Close()
	return work(source)
}

func fleetFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("fleet", false, "show the fleet of the settings, whether or not 'caulk serve' is running")
}

func listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fault.Input("%w; choose another address with --listen", err)
	}
	return listener, nil
}

// addressOf is where a person reaches the dashboard.
func (a *app) addressOf(listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr).AddrPort()
	if address.Addr().IsUnspecified() {
		return cmp.Or(a.settings.Dashboard.URL, "http://localhost:"+(&url.URL{Host: address.String()}).Port())
	}
	return cmp.Or(a.settings.Dashboard.URL, "http://"+listener.Addr().String())
}

func (a *app) uiCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Show this machine's runs in a browser",
		Long:  "Serve the dashboard for this machine's runs on loopback, and print a link that signs\nyou in. It runs no code of a target's, and ends with Ctrl-C.",
		Args:  cobra.NoArgs,
	}
	format, ofFleet := formatFlag(cmd), fleetFlag(cmd)
	address := cmd.Flags().String("listen", "", "serve at this `HOST:PORT` (default: "+usualUIAddress+", or a free port)")
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		if *address == "" { // the settings' address is that of `caulk serve`
			a.settings.Dashboard = config.Dashboard{}
		}
		access, err := web.OpenAccess(ctx, a.settings.Dashboard, "")
		if err != nil {
			return err
		}
		listener, err := listen(ctx, cmp.Or(*address, usualUIAddress))
		if *address == "" && errors.Is(err, syscall.EADDRINUSE) {
			listener, err = listen(ctx, "127.0.0.1:0")
		}
		if err != nil {
			return err
		}
		defer listener.Close()
		if access.URL == "" && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return fault.Input("the dashboard shows unfixed holes, and leaves loopback only if dashboard.url in the settings says where people reach it; set that, or use an SSH tunnel")
		}
		return a.withSource(ctx, *ofFleet, func(source *view.Source) error {
			return cmp.Or(a.announceUI(format, a.addressOf(listener), access), fleet.Serve(ctx, listener, web.New(source, access, slog.New(slog.NewTextHandler(a.Err, nil)))))
		})
	})
	return cmd
}

// announceUI prints only a token that ends with this process.
func (a *app) announceUI(format *choice, address string, access web.Access) error {
	document := struct {
		schema
		URL   string `json:"url"`
		Token string `json:"token,omitempty"`
	}{schema: currentSchema, URL: address}
	if !a.settings.Dashboard.Token.IsSet() {
		document.Token, address = access.Token.Reveal(), address+"/signin#token="+access.Token.Reveal()
	}
	return a.present(format, document, func(t report.Terminal) {
		t.Width = 0
		t.Textf(report.Bold, "%s", address)
		t.Textf(report.Dim, "Open that in a browser. Ctrl-C ends the dashboard.")
	})
}

// dashboard is that of `caulk serve`.
func (a *app) dashboard(ctx context.Context, c *fleet.Controller, listener net.Listener) (http.Handler, error) {
	access, err := web.OpenAccess(ctx, a.settings.Dashboard, a.dirs.DashboardToken())
	if err != nil {
		return nil, err
	}
	token := map[bool]string{true: "dashboard.token", false: a.dirs.DashboardToken()}[a.settings.Dashboard.Token.IsSet()]
	c.Log.Info("dashboard", "url", a.addressOf(listener), "token_in", token)
	return web.New(a.source(c.Fleet), access, c.Log), nil
}

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve findings, reports and proofs to a coding assistant",
		Long: `Speak the Model Context Protocol on standard input and output. Every tool only reads,
and none runs a target's code. Your assistant starts this command itself.`,
		Example: "  claude mcp add caulk -- caulk mcp\n  codex mcp add caulk -- caulk mcp",
		Args:    cobra.NoArgs,
	}
	ofFleet := fleetFlag(cmd)
	cmd.RunE = a.action(func(ctx context.Context, _ []string) error {
		return a.withSource(ctx, *ofFleet, func(source *view.Source) error { return mcp.Serve(ctx, source, version(), a.In, a.Out) })
	})
	return cmd
}

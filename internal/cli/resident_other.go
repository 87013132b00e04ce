//go:build !unix

package cli

import "github.com/spf13/cobra"

// residentCommand does nothing here, since only Unix has fermata-hook.
func (a *app) residentCommand() *cobra.Command { return &cobra.Command{Use: "resident", Hidden: true} }

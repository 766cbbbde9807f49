package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/topic-weaver/weaver/config"
	"github.com/topic-weaver/weaver/internal/auth"
)

const maxPasswordBytes = 4 << 10

func newSCRAMCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scram",
		Short: "Make a user's stored credentials from a password",
		Long: `Make stored credentials, which let weaver check a password without holding it.

The password comes from a prompt, or from standard input. Put the output under
the user in the config. It serves PLAIN as well as SCRAM.`,
		Example: "  weaver scram\n  weaver scram --mechanism SCRAM-SHA-512 < password.txt",
		// cobra's own error would print the argument, which is probably the password.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("scram takes no arguments, as others could see a password there; type it at the prompt, or pipe it in")
			}
			return nil
		},
	}
	mechanisms := cmd.Flags().StringSlice("mechanism", []string{config.ScramSHA256, config.ScramSHA512}, "the mechanisms to make credentials for")
	iterations := cmd.Flags().Int("iterations", config.MinIterations, fmt.Sprintf("the work in each guess at the password, up to %d", config.MaxIterations))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		password, err := readPassword(cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		out := "scram:\n"
		for _, mechanism := range *mechanisms {
			stored, err := auth.StoredSCRAM(mechanism, password, *iterations)
			if err != nil {
				return err
			}
			out += fmt.Sprintf("  - %q\n", stored)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), out)
		return err
	}
	return cmd
}

func readPassword(prompts io.Writer) (string, error) {
	stdin := int(os.Stdin.Fd())
	if !term.IsTerminal(stdin) {
		piped, readErr := io.ReadAll(io.LimitReader(os.Stdin, maxPasswordBytes+1))
		text, err := config.Text(piped)
		password := strings.TrimRight(string(text), "\r\n")
		if len(piped) > maxPasswordBytes || strings.Contains(password, "\n") {
			return "", fmt.Errorf("standard input must hold the password alone, on one line of up to %d bytes", maxPasswordBytes)
		}
		return password, errors.Join(readErr, err)
	}
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Again: "} {
		fmt.Fprint(prompts, prompt)
		text, err := term.ReadPassword(stdin)
		fmt.Fprintln(prompts)
		if err != nil {
			return "", err
		}
		typed[i] = string(text)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}

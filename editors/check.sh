#!/bin/sh
# Type-checks, lints and packages the VS Code extension, as editors/vscode/tidelog.vsix. Needs Node.js 20 or later.
set -eu
cd "$(dirname "$0")/vscode"
npm ci --ignore-scripts --loglevel=error
npm run --silent check
npm run --silent package

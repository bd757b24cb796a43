#!/usr/bin/env node
// use-own-registries LOCKFILE points the archives that a lockfile places on some other
// registry at the operator's, the only ones in reach. Their checksums still hold.
const fs = require('fs')

const slashed = url => url.replace(/\/*$/, '/')
const registries = new Map([[undefined, slashed(process.env.npm_config_registry)]])
for (const line of fs.readFileSync(process.env.HOME + '/.npmrc', 'utf8').split('\n')) {
  const [, scope, url] = line.match(/^(@.*):registry=(.*)/) || []
  if (scope) registries.set(scope, slashed(url))
}

const address = /((?:resolved"?:? "|tarball: '?))(https?:[^\s"'#}]{1,2000})/g
const archive = /\/((?:(@[^/]+)\/)?([^/]+))\/(?:-|download)\/(?:@[^/]+\/)?(\3-\d[^/]*\.tgz)(?:\?.*)?$/
const file = process.argv[2]
const before = fs.readFileSync(file, 'utf8')
const after = before.replace(address, (whole, key, url) => {
  const [, name, scope, , base] = url.replace(/%2f/gi, '/').match(archive) || []
  if (!name || [...registries.values()].some(own => url.startsWith(own))) return whole
  return `${key}${registries.get(scope) || registries.get(undefined)}${name}/-/${base}`
})
if (after !== before) fs.writeFileSync(file, after)

// Loaded into `npm ci` to keep it from emptying node_modules first. It then
// checks the lockfile as ever, and changes only the packages that differ. In an
// npm that empties the folder in some other way, this does nothing.
const fs = require('fs/promises')

const rm = fs.rm
fs.rm = (path, options) => (/\/commands\/ci\.js:/.test(new Error().stack?.split('\n')[2] ?? '') ? Promise.resolve() : rm(path, options))

const { capitalize } = require('tidy-case')

/** @param {string} name */
exports.greet = name => `Hello, ${capitalize(name)}!`

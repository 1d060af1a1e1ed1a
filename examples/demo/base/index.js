const ms = require('ms')

/**
 * Adds up durations such as "1h" and "30m", in milliseconds.
 * @param {string[]} durations
 * @returns {number}
 */
exports.total = durations => durations.reduce((sum, duration) => sum + ms(duration), 0)

/** @param {number} year */
exports.isLeap = (year) => year % 4 === 0

/** @param {number} year */
exports.isLeap = (year) => year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0)

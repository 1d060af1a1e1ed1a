/** @param {number[]} values */
exports.largest = (values) => Math.max(...values)

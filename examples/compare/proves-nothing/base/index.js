/** @param {number[]} values */
exports.largest = (values) => [...values].sort().at(-1)

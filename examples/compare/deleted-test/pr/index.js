/** @param {string} text */
exports.bold = (text) => `<b>${text}</b>`

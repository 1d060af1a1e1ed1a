/** @param {string} text */
exports.bold = (text) => `<b>${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</b>`

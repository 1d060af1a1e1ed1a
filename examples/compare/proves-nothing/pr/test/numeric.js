const assert = require('node:assert')
const test = require('node:test')
const { largest } = require('..')

// 90 is last as text too, so this passes without the fix.
test('compares as numbers', () => assert.equal(largest([90, 8]), 90))

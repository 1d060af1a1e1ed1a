const assert = require('node:assert')
const test = require('node:test')
const { largest } = require('..')

test('finds the largest', () => assert.equal(largest([1, 3, 2]), 3))

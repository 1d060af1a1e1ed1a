const assert = require('node:assert')
const test = require('node:test')
const { bold } = require('..')

test('escapes markup', () => assert.equal(bold('<script>'), '<b>&lt;script></b>'))

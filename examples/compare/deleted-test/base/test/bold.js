const assert = require('node:assert')
const test = require('node:test')
const { bold } = require('..')

test('wraps the text', () => assert.equal(bold('hi'), '<b>hi</b>'))

<View>
  <Style>.sides { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 1em; } .fields { margin-top: 1em; } .fields table { width: 100%; table-layout: fixed; overflow-wrap: anywhere; } .fields th, .fields td { padding: 0.2em 0.6em; text-align: left; } .fields tr { border-bottom: 1px solid #ddd; } .fields .small td { background: #FEF3E2; color: black; } .fields .large td { background: #FBD39B; color: black; } .fields .large td { font-weight: bold; }</Style>
  <Text name="question" value="Are these two of the same kind?" />
  <Choices name="answer" toName="question" choice="single-radio" showInline="true" required="true">
    <Choice value="same" hotkey="1" />
    <Choice value="different" hotkey="2" />
    <Choice value="not sure" hotkey="3" />
  </Choices>
  <Header value="$text3_name" size="5" />
  <View className="sides">
    <View>
      <Text name="text3_of_b" value="$text3_of_b" />
    </View>
  </View>
  <Header value="$text4_name" size="5" />
  <View className="sides">
    <View>
      <Text name="text4_1" value="$text4_1" />
    </View>
    <View>
      <Text name="text4_2" value="$text4_2" />
    </View>
  </View>
  <View className="fields">
    <HyperText name="fields" value="$fields" inline="true" />
  </View>
</View>

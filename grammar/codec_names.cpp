// The names that a `coding` line may give. tests/e2e/test_encodings.py compares them with Python's.
#include "grammar/codec.h"

namespace torchvet {
namespace {

using Kind = Codec::Kind;

// UTF-16, UTF-32 and EBCDIC are left out, since Python cannot read a `coding` line in them.
constexpr auto kCodecs = std::to_array<Codec>({
    {"utf_8", "UTF-8", "cp65001 u8 utf utf8 utf8_ucs2 utf8_ucs4"},
    {"ascii", "ASCII",
     "646 ansi_x3.4_1968 ansi_x3.4_1986 ansi_x3_4_1968 cp367 csascii ibm367 iso646_us iso_646.irv_1991 iso_ir_6 us "
     "us_ascii"},
    {"big5", "BIG5", "big5_tw csbig5 x_mac_trad_chinese"},
    {"big5hkscs", "BIG5-HKSCS", "big5_hkscs hkscs"},
    {"cp1006", "CP1006", ""},
    {"cp1125", "CP1125", "1125 cp866u ibm1125 ruscii"},
    {"cp1250", "CP1250", "1250 windows_1250"},
    {"cp1251", "CP1251", "1251 windows_1251"},
    {"cp1252", "CP1252", "1252 windows_1252"},
    {"cp1253", "CP1253", "1253 windows_1253"},
    {"cp1254", "CP1254", "1254 windows_1254"},
    {"cp1255", "CP1255", "1255 windows_1255"},
    {"cp1256", "CP1256", "1256 windows_1256"},
    {"cp1257", "CP1257", "1257 windows_1257"},
    {"cp1258", "CP1258", "1258 windows_1258"},
    {"cp437", "CP437", "437 cspc8codepage437 ibm437"},
    {"cp720", "CP720", ""},
    {"cp737", "CP737", ""},
    {"cp775", "CP775", "775 cspc775baltic ibm775"},
    {"cp850", "CP850", "850 cspc850multilingual ibm850"},
    {"cp852", "CP852", "852 cspcp852 ibm852"},
    {"cp855", "CP855", "855 csibm855 ibm855"},
    {"cp856", "CP856", ""},
    {"cp857", "CP857", "857 csibm857 ibm857"},
    {"cp858", "CP858", "858 csibm858 ibm858"},
    {"cp860", "CP860", "860 csibm860 ibm860"},
    {"cp861", "CP861", "861 cp_is csibm861 ibm861"},
    {"cp862", "CP862", "862 cspc862latinhebrew ibm862"},
    {"cp863", "CP863", "863 csibm863 ibm863"},
    {"cp864", "CP864", "864 csibm864 ibm864", Kind::ChangesAscii},
    {"cp865", "CP865", "865 csibm865 ibm865"},
    {"cp866", "CP866", "866 csibm866 ibm866"},
    {"cp869", "CP869", "869 cp_gr csibm869 ibm869"},
    {"cp874", "CP874", "874 ms874 windows_874"},
    {"cp932", "CP932", "932 ms932 ms_kanji mskanji windows_31j"},
    {"cp949", "CP949", "949 ms949 uhc"},
    {"cp950", "CP950", "950 ms950"},
    {"euc_jis_2004", "EUC-JISX0213", "euc_jis2004 eucjis2004 jisx0213"},
    {"euc_jisx0213", "EUC-JISX0213", "eucjisx0213"},
    {"euc_jp", "EUC-JP", "eucjp u_jis ujis"},
    {"euc_kr", "EUC-KR", "cseuckr euckr korean ks_c_5601 ks_c_5601_1987 ks_x_1001 ksc5601 ksx1001 x_mac_korean"},
    {"gb18030", "GB18030", "gb18030_2000"},
    {"gb2312", "GB2312",
     "chinese csiso58gb231280 euc_cn euccn eucgb2312_cn gb2312_1980 gb2312_80 iso_ir_58 x_mac_simp_chinese"},
    {"gbk", "GBK", "936 cp936 ms936"},
    {"hp_roman8", "HP-ROMAN8", "cp1051 cshproman8 ibm1051 r8 roman8"},
    {"hz", "HZ", "hz_gb hz_gb_2312 hzgb", Kind::Stateful},
    {"idna", "", "", Kind::ChangesAscii},
    {"iso2022_jp", "ISO-2022-JP", "csiso2022jp iso2022jp iso_2022_jp", Kind::Stateful},
    {"iso2022_jp_1", "ISO-2022-JP-2", "iso2022jp_1 iso_2022_jp_1", Kind::Stateful},
    {"iso2022_jp_2", "ISO-2022-JP-2", "iso2022jp_2 iso_2022_jp_2", Kind::Stateful},
    {"iso2022_jp_2004", "ISO-2022-JP-3", "iso2022jp_2004 iso_2022_jp_2004", Kind::Stateful},
    {"iso2022_jp_3", "ISO-2022-JP-3", "iso2022jp_3 iso_2022_jp_3", Kind::Stateful},
    {"iso2022_jp_ext", "ISO-2022-JP-2", "iso2022jp_ext iso_2022_jp_ext", Kind::Stateful},
    {"iso2022_kr", "ISO-2022-KR", "csiso2022kr iso2022kr iso_2022_kr", Kind::Stateful},
    {"iso8859_10", "ISO-8859-10", "csisolatin6 iso_8859_10 iso_8859_10_1992 iso_ir_157 l6 latin6"},
    {"iso8859_11", "ISO-8859-11", "iso_8859_11 iso_8859_11_2001 thai"},
    {"iso8859_13", "ISO-8859-13", "iso_8859_13 l7 latin7"},
    {"iso8859_14", "ISO-8859-14", "iso_8859_14 iso_8859_14_1998 iso_celtic iso_ir_199 l8 latin8"},
    {"iso8859_15", "ISO-8859-15", "iso_8859_15 l9 latin9"},
    {"iso8859_16", "ISO-8859-16", "iso_8859_16 iso_8859_16_2001 iso_ir_226 l10 latin10"},
    {"iso8859_2", "ISO-8859-2", "csisolatin2 iso_8859_2 iso_8859_2_1987 iso_ir_101 l2 latin2"},
    {"iso8859_3", "ISO-8859-3", "csisolatin3 iso_8859_3 iso_8859_3_1988 iso_ir_109 l3 latin3"},
    {"iso8859_4", "ISO-8859-4", "csisolatin4 iso_8859_4 iso_8859_4_1988 iso_ir_110 l4 latin4"},
    {"iso8859_5", "ISO-8859-5", "csisolatincyrillic cyrillic iso_8859_5 iso_8859_5_1988 iso_ir_144"},
    {"iso8859_6", "ISO-8859-6", "arabic asmo_708 csisolatinarabic ecma_114 iso_8859_6 iso_8859_6_1987 iso_ir_127"},
    {"iso8859_7", "ISO-8859-7", "csisolatingreek ecma_118 elot_928 greek greek8 iso_8859_7 iso_8859_7_1987 iso_ir_126"},
    {"iso8859_8", "ISO-8859-8", "csisolatinhebrew hebrew iso_8859_8 iso_8859_8_1988 iso_ir_138"},
    {"iso8859_9", "ISO-8859-9", "csisolatin5 iso_8859_9 iso_8859_9_1989 iso_ir_148 l5 latin5"},
    {"johab", "JOHAB", "cp1361 ms1361"},
    {"koi8_r", "KOI8-R", "cskoi8r"},
    {"koi8_t", "KOI8-T", ""},
    {"koi8_u", "KOI8-U", ""},
    {"kz1048", "RK1048", "kz_1048 rk1048 strk1048_2002"},
    {"latin_1", "ISO-8859-1",
     "8859 cp819 csisolatin1 ibm819 iso8859 iso8859_1 iso_8859_1 iso_8859_1_1987 iso_ir_100 l1 latin latin1"},
    {"charmap", "ISO-8859-1", ""},
    {"mac_arabic", "MACARABIC", ""},
    {"mac_croatian", "MACCROATIAN", ""},
    {"mac_cyrillic", "MACCYRILLIC", "maccyrillic"},
    {"mac_farsi", "", ""},
    {"mac_greek", "MACGREEK", "macgreek"},
    {"mac_iceland", "MAC-IS", "maciceland"},
    {"mac_latin2", "MAC-CENTRALEUROPE", "mac_centeuro maccentraleurope maclatin2"},
    {"mac_roman", "MACINTOSH", "macintosh macroman"},
    {"mac_romanian", "MACROMANIA", ""},
    {"mac_turkish", "MACTURKISH", "macturkish"},
    {"mbcs", "", "ansi dbcs"},
    {"oem", "", ""},
    {"palmos", "", ""},
    {"ptcp154", "PT154", "cp154 csptcp154 cyrillic_asian pt154"},
    {"raw_unicode_escape", "", "", Kind::ChangesAscii},
    {"shift_jis", "SHIFT_JIS", "csshiftjis s_jis shiftjis sjis x_mac_japanese"},
    {"shift_jis_2004", "SHIFT_JISX0213", "s_jis_2004 shiftjis2004 sjis_2004", Kind::ChangesAscii},
    {"shift_jisx0213", "SHIFT_JISX0213", "s_jisx0213 shiftjisx0213 sjisx0213", Kind::ChangesAscii},
    {"tis_620", "ISO-8859-11", "iso_ir_166 tis620 tis_620_0 tis_620_2529_0 tis_620_2529_1"},
    {"unicode_escape", "", "", Kind::ChangesAscii},
    {"utf_7", "UTF-7", "u7 unicode_1_1_utf_7 utf7", Kind::Stateful},
    {"utf_8_sig", "UTF-8", ""},
});

/// In lower case, with one `_` for each run of `-` and `_` within it.
std::string normalised(std::string_view declared) {
  std::string name = lower_case(declared);
  std::ranges::replace(name, '-', '_');
  // Python's tokenizer takes these with any suffix, such as the `-unix` of Emacs.
  for (const std::string_view known : {"utf_8_", "latin_1_", "iso_8859_1_", "iso_latin_1_"}) {
    if ((name + "_").starts_with(known)) return known == "utf_8_" ? "utf_8" : "latin_1";
  }
  std::string joined;
  for (const std::string_view part : split(name, '_')) joined.append(joined.empty() ? "" : "_").append(part);
  return joined;
}

}  // namespace

const Codec* find_codec(std::string_view declared) {
  const std::string name = normalised(declared);
  std::string undotted = name;
  std::ranges::replace(undotted, '.', '_');
  const auto* const found = std::ranges::find_if(kCodecs, [&](const Codec& codec) {
    return codec.name == name || is_one_of(name, codec.aliases) || is_one_of(undotted, codec.aliases);
  });
  return found == kCodecs.end() ? nullptr : found;
}

}  // namespace torchvet
